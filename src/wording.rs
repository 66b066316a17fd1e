//! English lists and plurals, for messages.

/// Items for a message, as "a, b and c". A long list is cut short.
pub fn list(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    const MOST: usize = 12;
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > MOST + 1 {
        let more = items.split_off(MOST).len();
        items.push(format!("{more} more"));
    }
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// `count` and `noun`, in the plural unless there is one.
pub fn counted(count: impl std::fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// "source 1", or "sources 1, 2 and 3".
pub fn numbered(noun: &str, numbers: impl ExactSizeIterator<Item: std::fmt::Display>) -> String {
    let plural = if numbers.len() == 1 { "" } else { "s" };
    format!("{noun}{plural} {}", list(numbers))
}
