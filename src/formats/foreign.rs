//! Files that are known by their first bytes, but that another tool must unpack.

use std::io;

use super::{Input, invalid};

/// Fails, with a command that unpacks it, if `input` is such a file.
pub fn refuse(input: &mut Input) -> io::Result<()> {
    let file = shell_word(input);
    let audio = |kind| undecoded(kind, &file);
    let archive = |name: &str, tool: &str| {
        invalid(format!(
            "this is a {name} archive. Unpack it into a pipe: {tool} {file} | ica separate - -o out/"
        ))
    };
    // Signatures made of letters include a byte that no table's header has.
    Err(match input.peek(12)? {
        [b'.', b's', b'n', b'd', 0, ..] => audio("Sun AU"),
        [b'r', b'i', b'f', b'f', 0x2E, 0x91, ..] => audio("Wave64"),
        [0x1A, 0x45, 0xDF, 0xA3, ..] => audio("Matroska or WebM"),
        [0x30, 0x26, 0xB2, 0x75, ..] => audio("WMA"),
        [0x1F, 0x8B, ..] => archive("gzip", "gzip -dc"),
        [0xFD, b'7', b'z', b'X', b'Z', ..] => archive("xz", "xz -dc"),
        [0x28, 0xB5, 0x2F, 0xFD, ..] => archive("zstd", "zstd -dc"),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => archive("bzip2", "bzip2 -dc"),
        [b'P', b'K', 3, 4, ..] => invalid(
            "this is a zip archive, as .xlsx and .npz files are. Save the samples as .csv or .npy",
        ),
        _ => return Ok(()),
    })
}

/// The path of `input` if a shell needs no quotes around it, or else a placeholder.
pub fn shell_word(input: &Input) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "_./-".contains(letter);
    let path = input.path().and_then(|path| path.to_str());
    let plain = path.filter(|path| path.chars().all(is_plain) && !path.starts_with('-'));
    plain.unwrap_or("FILE").to_owned()
}

/// The error for a `file` of audio of the `kind` named, which ffmpeg can decode.
pub fn undecoded(kind: &str, file: &str) -> io::Error {
    invalid(format!(
        "this is {kind}, which needs ffmpeg. Decode it into a pipe: \
         ffmpeg -i {file} -c:a pcm_f32le -f wav - | ica separate - -o out/"
    ))
}
