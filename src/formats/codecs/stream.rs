//! The packets of a container's audio track, decoded into chunks of plain samples.

use std::cell::Cell;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, set_hook, take_hook};
use std::sync::{Arc, Once};

use rayon::prelude::*;
use symphonia::core::audio::sample::i24;
use symphonia::core::codecs::audio::well_known::{CODEC_ID_FLAC, CODEC_ID_VORBIS};
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder, AudioDecoderOptions};
use symphonia::core::errors::Error;
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::{FormatReader, TrackType};
use symphonia::core::io::MediaSourceStream;
use symphonia::core::packet::Packet;

use super::source::Source;
use super::{CAF, M4A, OGG, damaged, explained, mp4};
use crate::formats::pcm::{Pcm, Sample};
use crate::formats::{Chunk, Format, Input, MAX_CHANNELS, Reader, Store};
use crate::recording::{Block, Finding};

/// The samples that are decoded in one go from a file. FLAC shares them out among the threads.
const BATCH_SAMPLES: u64 = 1 << 19;
/// The most samples in a packet: FLAC's longest block, in all its eight channels.
const MAX_PACKET_SAMPLES: u64 = 8 << 16;
/// The times of Ogg pages may be out by up to the longest Vorbis block.
const VORBIS_SLACK: u64 = 8192;
/// The usual length of an ALAC packet.
const ALAC_FRAMES: u64 = 4096;

/// An audio track that is being read.
pub struct Stream {
    pub format: Format,
    /// How the chunks hold their samples.
    pub pcm: Pcm,
    pub rate: u32,
    /// The depth of the samples, if they are integers.
    pub bits: Option<u32>,
    track: Track,
    /// What opening it again takes.
    store: Option<Arc<Store>>,
    seeks: bool,
    file: String,
    /// Decoded frames, of which those before `taken` bytes have been handed on.
    pending: Vec<u8>,
    taken: usize,
    /// The frames decoded so far, with those that the encoder added.
    decoded: u64,
    done: u64,
    ended: bool,
}

struct Track {
    packets: Box<dyn FormatReader>,
    id: u32,
    /// One, or one a thread if each packet stands alone.
    decoders: Vec<Box<dyn AudioDecoder>>,
    /// The decoded frames that belong to the recording, less any `padding` at their end.
    kept: std::ops::Range<u64>,
    padding: u64,
    stated: Option<u64>,
    /// The time that the next packet should have, and by how much it may miss that. Containers
    /// with checksums skip what is damaged, which would move all that follows.
    due: Option<i64>,
    slack: Option<u64>,
}

/// The samples of a packet frame by frame, with their rate and number of channels.
type Frames = (Vec<u8>, (u32, usize));

/// Symphonia trusts some fields of a header, and panics if they are damaged.
fn guarded<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    thread_local!(static EXPECTED: Cell<bool> = const { Cell::new(false) });
    static QUIET: Once = Once::new();
    // Such a panic becomes an error, so it must not be printed too.
    QUIET.call_once(|| {
        let usual = take_hook();
        set_hook(Box::new(move |panic| {
            if !EXPECTED.get() {
                usual(panic);
            }
        }));
    });
    EXPECTED.set(true);
    let result = catch_unwind(AssertUnwindSafe(work));
    EXPECTED.set(false);
    result.unwrap_or(Err(Error::DecodeError("its fields contradict each other")))
}

impl Track {
    fn open(input: Input, seeks: bool) -> Result<(Self, Format, AudioCodecParameters), Error> {
        let store = input.store().cloned();
        let bytes = MediaSourceStream::new(Box::new(Source { input, seeks }), Default::default());
        let (probe, hint) = (symphonia::default::get_probe(), Hint::new());
        let packets = probe.probe(&hint, bytes, Default::default(), Default::default())?;
        let format = Format::named(packets.format_info().short_name).unwrap_or(M4A);
        let track = packets.default_track(TrackType::Audio);
        let codec = track.and_then(|track| track.codec_params.as_ref()?.audio());
        let (track, codec) = track
            .zip(codec)
            .ok_or(Error::Unsupported("no known track"))?;
        let channels = codec.channels.as_ref().map_or(1, |all| all.count());
        let longest = codec.max_frames_per_packet.unwrap_or(0);
        if channels > MAX_CHANNELS || longest.saturating_mul(channels as u64) > MAX_PACKET_SAMPLES {
            return Err(Error::LimitError("its packets are too large"));
        }

        // Ogg marks the encoder's frames in its packets. The others state them once.
        let options = AudioDecoderOptions::default().gapless(format == OGG);
        let [delay, padding] = [track.delay, track.padding]
            .map(|frames| u64::from(frames.filter(|_| format != OGG).unwrap_or(0)));
        let (mut kept, mut stated) = (delay..u64::MAX, track.num_frames);
        if let (Some(store), Some(rate), true) = (store, codec.sample_rate, format == M4A) {
            let total = stated.unwrap_or(0);
            kept = mp4::presented(&store, track.id, rate, total).unwrap_or(kept);
            stated = stated.map(|total| total.min(kept.end).saturating_sub(kept.start));
        }
        let (threads, slack) = match codec.codec {
            CODEC_ID_FLAC => (rayon::current_num_threads(), (format != M4A).then_some(0)),
            CODEC_ID_VORBIS => (1, Some(VORBIS_SLACK)),
            _ => (1, None),
        };
        let decoder = |_| symphonia::default::get_codecs().make_audio_decoder(codec, &options);
        let decoders = (0..threads.min(8)).map(decoder).collect::<Result<_, _>>()?;
        let (id, codec) = (track.id, codec.clone());
        let track = Self {
            packets,
            id,
            decoders,
            kept,
            padding: padding.min(MAX_PACKET_SAMPLES),
            stated,
            due: None,
            slack,
        };
        Ok((track, format, codec))
    }

    /// The next packet, or none where the file ends, as it should or too soon.
    fn packet(&mut self) -> Result<Option<Packet>, Error> {
        let packet = loop {
            match self.packets.next_packet() {
                Ok(Some(packet)) if packet.track_id == self.id => break packet,
                Ok(Some(_)) => {}
                Err(Error::IoError(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    return Ok(None);
                }
                end => return end,
            }
        };
        let time = packet.pts.get();
        let after = time.saturating_add_unsigned(packet.block_dur().get());
        match (self.due.replace(after), self.slack) {
            (Some(due), Some(slack)) if due.abs_diff(time) > slack => {
                Err(Error::DecodeError("a stretch of it is lost"))
            }
            _ => Ok(Some(packet)),
        }
    }

    /// Decodes packets until they hold `frames`, or at least one. None are left at the end.
    fn decode(&mut self, frames: u64, sample: Sample) -> Result<Vec<Frames>, Error> {
        let (mut packets, mut count) = (Vec::new(), 0u64);
        while let Some(packet) = self.packet()? {
            // A container's clock need not count frames, so no packet is taken to be tiny.
            count = count.saturating_add(packet.block_dur().get().max(1024));
            packets.push(packet);
            if count >= frames {
                break;
            }
        }
        let run = |(decoder, packets): (&mut Box<dyn AudioDecoder>, &[Packet])| {
            let one = |packet| {
                let (audio, mut bytes) = (decoder.decode(packet)?, Vec::new());
                match sample {
                    Sample::Signed(2) => audio.copy_bytes_to_vec_interleaved_as::<i16>(&mut bytes),
                    Sample::Signed(_) => audio.copy_bytes_to_vec_interleaved_as::<i24>(&mut bytes),
                    Sample::F64 => audio.copy_bytes_to_vec_interleaved_as::<f64>(&mut bytes),
                    _ => audio.copy_bytes_to_vec_interleaved_as::<f32>(&mut bytes),
                }
                Ok((
                    bytes,
                    (audio.spec().rate(), audio.spec().channels().count()),
                ))
            };
            packets.iter().map(one).collect::<Result<Vec<_>, Error>>()
        };
        let each = packets.len().div_ceil(self.decoders.len()).max(1);
        if each >= packets.len() {
            return run((&mut self.decoders[0], &packets));
        }
        let runs = self.decoders.par_iter_mut().zip(packets.par_chunks(each));
        let runs: Vec<_> = runs.map(run).collect();
        itertools::Itertools::flatten_ok(runs.into_iter()).collect()
    }
}

impl Stream {
    /// Reads the header and the first packet, which settles the rate and the channels. `file` is
    /// what a shell calls the input.
    pub fn open(input: Input, seeks: bool, file: String) -> io::Result<Self> {
        let store = input.store().cloned();
        let opened = guarded(|| Track::open(input, seeks));
        let (mut track, format, codec) = opened.map_err(|error| explained(error, &file))?;
        let bits = codec.bits_per_sample;
        let sample = match bits {
            Some(..=16) if codec.codec == CODEC_ID_FLAC => Sample::Signed(2),
            Some(..=24) if codec.codec == CODEC_ID_FLAC => Sample::Signed(3),
            Some(25..) => Sample::F64,
            _ => Sample::F32,
        };
        let first = guarded(|| track.decode(1, sample));
        let first = first.map_err(|error| explained(error, &file))?;
        let Some(&(_, (rate @ 1.., channels @ 1..=MAX_CHANNELS))) = first.first() else {
            return Err(damaged("it holds no audio", &file));
        };
        let mut stream = Self {
            format,
            pcm: Pcm {
                sample,
                big_endian: false,
                channels,
                planar: false,
                audio: true,
            },
            rate,
            bits,
            track,
            store,
            seeks,
            file,
            pending: Vec::new(),
            taken: 0,
            decoded: 0,
            done: 0,
            ended: false,
        };
        stream.take(first)?;
        Ok(stream)
    }

    fn damaged_here(&self, fault: &str) -> io::Error {
        let seconds = self.decoded / u64::from(self.rate);
        damaged(&format!("soon after {seconds} s, {fault}"), &self.file)
    }

    /// Adds those frames of `packets` that belong to the recording to the pending ones.
    fn take(&mut self, packets: Vec<Frames>) -> io::Result<()> {
        self.ended = packets.is_empty();
        self.pending.drain(..std::mem::take(&mut self.taken));
        let size = self.pcm.frame_bytes();
        for (bytes, shape) in packets {
            if shape != (self.rate, self.pcm.channels) {
                return Err(self.damaged_here("its rate or its channels change"));
            }
            let frames = (bytes.len() / size) as u64;
            let [from, to] = [self.track.kept.start, self.track.kept.end]
                .map(|frame| frame.saturating_sub(self.decoded).min(frames) as usize * size);
            self.pending.extend(&bytes[from.min(to)..to]);
            self.decoded += frames;
        }
        Ok(())
    }

    /// The pending frames that cannot be the padding.
    fn ready(&self) -> usize {
        let frames = (self.pending.len() - self.taken) / self.pcm.frame_bytes();
        frames.saturating_sub(self.track.padding as usize)
    }
}

impl Reader for Stream {
    fn next(&mut self, chunk: &mut Chunk) -> io::Result<bool> {
        let usual = Block::usual_frames(self.pcm.channels);
        let (wanted, batch) = match self.store {
            Some(_) => (usual, BATCH_SAMPLES / self.pcm.channels as u64),
            None => (1, 1),
        };
        while self.ready() < wanted && !self.ended {
            match guarded(|| self.track.decode(batch, self.pcm.sample)) {
                Ok(packets) => self.take(packets)?,
                Err(Error::DecodeError(fault)) => return Err(self.damaged_here(fault)),
                Err(error) => return Err(explained(error, &self.file)),
            }
        }
        let frames = self.ready().min(usual);
        let bytes = &self.pending[self.taken..][..frames * self.pcm.frame_bytes()];
        bytes.clone_into(&mut chunk.bytes);
        chunk.position = self.done;
        self.taken += bytes.len();
        self.done += frames as u64;
        if frames == 0 {
            // A pool of recordings needs the memory of one at a time.
            (self.pending, self.taken) = (Vec::new(), 0);
        }
        Ok(frames > 0)
    }

    fn rewind(&mut self) -> io::Result<()> {
        let store = self.store.clone().ok_or(io::ErrorKind::NotSeekable)?;
        *self = Self::open(store.into(), self.seeks, self.file.clone())?;
        Ok(())
    }

    fn findings(&self) -> Vec<Finding> {
        let read = self.done;
        // ffmpeg counts the last packet of a CAF file as a full one.
        let slack = if self.format == CAF { ALAC_FRAMES } else { 0 };
        let is_short = |&all: &u64| self.ended && all > read + slack;
        let stated = self.track.stated.filter(is_short);
        Vec::from_iter(stated.map(|stated| Finding::Truncated { read, stated }))
    }
}
