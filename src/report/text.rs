//! Plain text for terminals.

use unicode_width::UnicodeWidthStr;

/// `text` with its control characters spelled out, so that a name from a file cannot move the
/// cursor or recolour the terminal. Line breaks are kept only if `keep_lines`.
pub fn printable(text: &str, keep_lines: bool) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && !(keep_lines && character == '\n') {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// The side of its column that a cell keeps to.
#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Right,
}

/// Rows under their headings, in columns as wide as their widest cell.
pub fn table(columns: &[(&str, Align)], rows: &[Vec<String>]) -> String {
    let headings = columns.iter().map(|&(name, _)| name.to_owned()).collect();
    let safe = |row: &Vec<String>| row.iter().map(|cell| printable(cell, false)).collect();
    let lines: Vec<Vec<String>> = [&headings].into_iter().chain(rows).map(safe).collect();
    let widest = |column: usize| lines.iter().map(|line| line[column].width()).max();
    let widths: Vec<usize> = (0..columns.len()).filter_map(widest).collect();

    let mut text = String::new();
    for line in &lines {
        let cells = line.iter().zip(columns).zip(&widths);
        let padded: Vec<String> = cells
            .map(|((cell, (_, align)), &width)| {
                let padding = " ".repeat(width - cell.width());
                match align {
                    Align::Left => format!("{cell}{padding}"),
                    Align::Right => format!("{padding}{cell}"),
                }
            })
            .collect();
        text += padded.join("  ").trim_end();
        text.push('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_aligns_its_cells_and_defuses_escape_codes() {
        let rows = [vec!["\x1b[2J".to_owned(), "7".to_owned()]];
        let text = table(&[("name", Align::Left), ("count", Align::Right)], &rows);
        assert_eq!(text, "name       count\n\\u{1b}[2J      7\n");
    }

    #[test]
    fn wide_characters_take_two_columns() {
        let rows = [vec!["脳波".to_owned(), "7".to_owned()]];
        let text = table(&[("name", Align::Left), ("n", Align::Right)], &rows);
        assert_eq!(text, "name  n\n脳波  7\n");
    }
}
