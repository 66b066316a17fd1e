//! NumPy arrays, in and out.

use crate::support::{Folder, assert_separated, column, easy_sources, mix, rng};

pub fn array(dtype: &str, order: &str, shape: &str, data: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let header = format!("{{'descr': {dtype}, 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    let start = [
        b"\x93NUMPY\x01\x00",
        &[header.len() as u8, 0][..],
        header.as_bytes(),
    ]
    .concat();
    start.into_iter().chain(data).collect()
}

#[test]
fn every_ordinary_type_reads_to_its_values() {
    let folder = Folder::new();
    for (dtype, data, expected) in [
        (
            "'>f8'",
            [(-1.5f64).to_be_bytes(), 2f64.to_be_bytes()].concat(),
            [-1.5, 2.0],
        ),
        (
            "'<f4'",
            [(-1.5f32).to_le_bytes(), 2f32.to_le_bytes()].concat(),
            [-1.5, 2.0],
        ),
        ("'<f2'", vec![0x00, 0xBE, 0x00, 0x40], [-1.5, 2.0]),
        (
            "'<i8'",
            [(-7i64).to_le_bytes(), 9i64.to_le_bytes()].concat(),
            [-7.0, 9.0],
        ),
        ("'>i2'", vec![0xFF, 0xF9, 0x01, 0x00], [-7.0, 256.0]),
        ("'|u1'", vec![200, 1], [200.0, 1.0]),
        ("'|b1'", vec![1, 0], [1.0, 0.0]),
    ] {
        folder.write("in.npy", array(dtype, "False", "1, 2", data));
        let report = folder.json("inspect in.npy");
        assert_eq!(
            column(&report, "mean").collect::<Vec<_>>(),
            expected,
            "{dtype}"
        );
    }
}

#[test]
fn either_order_and_either_way_round_give_the_same_samples_by_sources() {
    let (folder, mut rng) = (Folder::new(), rng(3));
    let sources = easy_sources(&mut rng, 3, 20_000);
    let mixed = mix(&mut rng, &sources, 3);
    let by_channel: Vec<f64> = mixed.concat();
    let by_frame: Vec<f64> = (0..60_000).map(|at| mixed[at % 3][at / 3]).collect();
    let outputs = [
        ("False", "20000, 3", &by_frame, ""),
        ("True", "20000, 3", &by_channel, ""),
        ("False", "3, 20000", &by_channel, "--transpose"),
        ("True", "3, 20000", &by_frame, "--transpose"),
    ]
    .map(|(order, shape, values, option)| {
        let file = array(
            "'<f8'",
            order,
            shape,
            values.iter().flat_map(|value| value.to_le_bytes()),
        );
        let done = folder
            .ica(&format!("separate - {option}"))
            .write_stdin(file)
            .assert()
            .success();
        done.get_output().stdout.clone()
    });
    assert!(outputs.iter().all(|output| *output == outputs[0]));

    let written = npyz::NpyFile::new(outputs[0].as_slice()).unwrap();
    assert_eq!(written.shape(), [20_000, 3]);
    let values: Vec<f32> = written.into_vec().unwrap();
    let source = |first| {
        values
            .iter()
            .skip(first)
            .step_by(3)
            .map(|&value| value.into())
            .collect()
    };
    assert_separated(&(0..3).map(source).collect(), &sources, 30.0);
}

#[test]
fn an_array_that_is_no_recording_is_refused_with_the_remedy() {
    let folder = Folder::new();
    for (dtype, order, shape, remedy) in [
        ("'<f8'", "False", "8, 25001", "--transpose"),
        ("'<f8'", "False", "3, 4, 5, 6", "Reshape"),
        ("'<f8'", "True", "4, 5, 6", "ascontiguousarray"),
        ("'<c16'", "False", "9, 2", "array.imag"),
        ("'|O'", "False", "9, 2", "astype"),
        ("[('a', '<f8')]", "False", "9,", "named fields"),
        ("'<f8'", "True", "999999999999999, 2", "cut short"),
        ("'<f8'", "False", "9999999999999, 9999999999999", "damaged"),
    ] {
        folder.write("in.npy", array(dtype, order, shape, [0; 64]));
        folder.fails("inspect in.npy", 1, &["in.npy", remedy]);
    }
}

#[test]
fn epochs_are_segments_and_come_back_in_their_own_shape() {
    let (folder, mut rng) = (Folder::new(), rng(4));
    let sources = easy_sources(&mut rng, 2, 70_000);
    let mixed = mix(&mut rng, &sources, 2);
    folder.write_identity(2);
    for (count, length, by_channel) in [(2, 35_000, true), (100, 700, true), (100, 700, false)] {
        let values = (0..140_000).map(|at| match by_channel {
            true => mixed[at / length % 2][at / (2 * length) * length + at % length],
            false => mixed[at % 2][at / 2],
        });
        let shape = match by_channel {
            true => format!("{count}, 2, {length}"),
            false => format!("{count}, {length}, 2"),
        };
        let file = array("'<f8'", "False", &shape, values.flat_map(f64::to_le_bytes));
        folder.write("in.npy", &file);
        folder.run("transform in.npy -m identity.json -o out.csv -f");
        let read = folder.read_sources("out.csv").concat();
        assert_eq!(read.len(), 140_000);
        assert!(
            read.iter()
                .zip(mixed.concat())
                .all(|(a, b)| (a - b).abs() < 1e-5),
            "{shape}"
        );
        folder.run("clean in.npy -m identity.json --remove none -o out.npy -f");
        assert!(folder.read("out.npy") == file, "{shape}");
    }
    folder.run("fit in.npy --method fastica -o model.json");
    let joins = &folder.json("inspect model.json")["screening"]["joins"];
    assert!(
        joins
            .as_array()
            .unwrap()
            .iter()
            .eq(&Vec::from_iter((1..100).map(|n| 700 * n)))
    );
}
