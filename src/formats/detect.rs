//! Files that are known by their first bytes, but that another tool must unpack.

use std::io;

use super::invalid;

/// The error for a file that starts with `head`, if it is such a file.
pub fn foreign(head: &[u8]) -> Option<io::Error> {
    let archive = |name: &str, tool: &str| {
        invalid(format!(
            "this is a {name} archive. Unpack it into a pipe: {tool} FILE | ica separate - -o out/"
        ))
    };
    // Signatures made of letters include a byte that no table's header has.
    Some(match head {
        [b'f', b'L', b'a', b'C', 0 | 0x80, ..] => compressed_audio("FLAC"),
        [b'O', b'g', b'g', b'S', 0, ..] => compressed_audio("Ogg"),
        [b'I', b'D', b'3', 2..=4, ..] | [0xFF, 0xE2..=0xFB, ..] => compressed_audio("MP3 or AAC"),
        [0, _, _, _, b'f', b't', b'y', b'p', ..] => compressed_audio("MP4"),
        [b'F', b'O', b'R', b'M', _, _, _, _, b'A', b'I', b'F', ..] => compressed_audio("AIFF"),
        [b'c', b'a', b'f', b'f', 0, ..] => compressed_audio("CAF"),
        [b'.', b's', b'n', b'd', 0, ..] => compressed_audio("Sun AU"),
        [b'r', b'i', b'f', b'f', 0x2E, 0x91, ..] => compressed_audio("Wave64"),
        [0x1A, 0x45, 0xDF, 0xA3, ..] => compressed_audio("Matroska or WebM"),
        [0x30, 0x26, 0xB2, 0x75, ..] => compressed_audio("WMA"),
        [0x1F, 0x8B, ..] => archive("gzip", "gzip -dc"),
        [0xFD, b'7', b'z', b'X', b'Z', ..] => archive("xz", "xz -dc"),
        [0x28, 0xB5, 0x2F, 0xFD, ..] => archive("zstd", "zstd -dc"),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => archive("bzip2", "bzip2 -dc"),
        [b'P', b'K', 3, 4, ..] => invalid(
            "this is a zip archive, as .xlsx and .npz files are. Save the samples as .csv or .npy",
        ),
        _ => return None,
    })
}

/// The error for audio of the `kind` named, which ffmpeg can decode.
pub fn compressed_audio(kind: &str) -> io::Error {
    invalid(format!(
        "this is {kind}, and only uncompressed WAV audio is read. Decode it into a pipe: \
         ffmpeg -i FILE -c:a pcm_f32le -f wav - | ica separate - -o out/"
    ))
}
