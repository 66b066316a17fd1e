//! What field recorders add to WAV: the timecode in `bext` (EBU Tech 3285), and the slate and the
//! names of the tracks in `iXML`.

use std::collections::HashSet;

/// The fields of `bext` up to the end of the timecode. The rest identify the very samples, and
/// give their loudness and history.
const BEXT_KEPT_BYTES: usize = 346;
const BEXT_BYTES: usize = 602;
/// The elements of `iXML` that hold for anything made from the take.
const SLATE: [&str; 7] = [
    "PROJECT", "SCENE", "TAKE", "TAPE", "CIRCLED", "UBITS", "SPEED",
];
/// `&` comes first when text is escaped, and last when it is restored.
const ENTITIES: [(&str, &str); 5] = [
    ("&", "&amp;"),
    ("<", "&lt;"),
    (">", "&gt;"),
    ("\"", "&quot;"),
    ("'", "&apos;"),
];

/// The Broadcast WAV chunks of a file, each empty if it has none.
#[derive(Clone, Debug, Default)]
pub struct Broadcast {
    pub(super) bext: Vec<u8>,
    pub(super) ixml: String,
}

/// The content of each element called `name`. iXML has no attributes, and nests no element in one
/// of its own name.
fn elements<'a>(xml: &'a str, name: &str) -> Vec<&'a str> {
    let (start, end) = (format!("<{name}>"), format!("</{name}>"));
    let tails = xml.split(&start).skip(1);
    let contents = tails.filter_map(|tail| Some(tail.split_once(&end)?.0));
    contents.collect()
}

impl Broadcast {
    /// The names that it gives to some of `count` channels, by index. A name that two channels
    /// share tells neither apart.
    pub(super) fn track_names(&self, count: usize) -> Vec<(usize, String)> {
        let named = |(place, track): (usize, &str)| {
            let index = match elements(track, "INTERLEAVE_INDEX").first() {
                Some(number) => number.trim().parse::<usize>().ok()?.checked_sub(1)?,
                None => place,
            };
            let name = elements(track, "NAME").first()?.trim().to_owned();
            let restore =
                |name: String, (plain, entity): &(&str, &str)| name.replace(entity, plain);
            let name = ENTITIES.iter().rfold(name, restore);
            (index < count && !name.is_empty()).then_some((index, name))
        };
        let tracks = elements(&self.ixml, "TRACK").into_iter().enumerate();
        let (mut names, mut seen) = (Vec::from_iter(tracks.filter_map(named)), HashSet::new());
        for (index, name) in &mut names {
            if !seen.insert(name.clone()) {
                *name += &format!(" {}", *index + 1);
            }
        }
        names
    }

    /// The chunks for a file of the same take whose channels have `names`.
    pub(super) fn chunks(&self, names: &[String]) -> Vec<u8> {
        let mut chunks = Vec::new();
        let mut add = |id: &[u8], content: &[u8]| {
            chunks.extend([id, &(content.len() as u32).to_le_bytes(), content].concat());
        };
        if let Some(kept) = self.bext.get(..BEXT_KEPT_BYTES) {
            add(
                b"bext",
                &[kept, &[0; BEXT_BYTES - BEXT_KEPT_BYTES]].concat(),
            );
        }
        if !self.ixml.is_empty() {
            add(b"iXML", self.ixml_for(names).as_bytes());
        }
        chunks
    }

    fn ixml_for(&self, names: &[String]) -> String {
        let mut xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?><BWFXML>".to_owned();
        for name in SLATE {
            if let Some(content) = elements(&self.ixml, name).first() {
                xml += &format!("<{name}>{content}</{name}>");
            }
        }
        xml += &format!("<TRACK_LIST><TRACK_COUNT>{}</TRACK_COUNT>", names.len());
        for (name, number) in names.iter().zip(1..) {
            let escape = |name: String, (plain, entity): &(&str, &str)| name.replace(plain, entity);
            let name = name.replace(char::is_control, " ");
            xml += &format!(
                "<TRACK><CHANNEL_INDEX>{number}</CHANNEL_INDEX><INTERLEAVE_INDEX>{number}\
                 </INTERLEAVE_INDEX><NAME>{}</NAME></TRACK>",
                ENTITIES.iter().fold(name, escape)
            );
        }
        xml += "</TRACK_LIST></BWFXML>";
        // A chunk's size is even.
        xml.extend((xml.len() % 2 == 1).then_some('\n'));
        xml
    }
}
