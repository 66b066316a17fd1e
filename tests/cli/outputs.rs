//! What gets written where, and what happens to files that exist.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use assert_cmd::assert::OutputAssertExt;

use crate::support::*;

#[test]
fn a_folder_gets_a_mono_file_a_source_and_the_model_that_lists_them() {
    let folder = Folder::new();
    let sources = folder.write_mixture("mix.wav", 10, 20_000);
    let summary = folder.json("separate mix.wav -o deep/out --method fastica");
    let names: Vec<String> = (1..=10).map(|n| format!("mix_source_{n:02}.wav")).collect();
    assert_eq!(folder.list("deep/out")[1..], names);
    assert_eq!(summary["outputs"][10], "deep/out/mix_model.json");
    let model: serde_json::Value =
        serde_json::from_slice(&folder.read("deep/out/mix_model.json")).unwrap();
    assert_eq!(model["outputs"], serde_json::json!(names));
    let estimates = names
        .iter()
        .flat_map(|name| folder.read_wav(&format!("deep/out/{name}")))
        .collect();
    assert_separated(&estimates, &sources, 20.0);
}

#[test]
fn aligned_columns_become_a_true_csv_file_in_a_folder() {
    let folder = Folder::new();
    let rows = easy_sources(&mut rng(1), 2, 500);
    folder.write(
        "log.dat",
        (0..500)
            .map(|i| format!("{:9.4} {:9.4}\n", rows[0][i], rows[1][i]))
            .collect::<String>(),
    );
    folder.run("separate log.dat -o out/");
    assert_separated(&folder.read_sources("out/log_sources.csv"), &rows, 15.0);
}

#[test]
fn a_file_is_replaced_only_with_force_and_keeps_its_mode() {
    let folder = Folder::new();
    folder.write_mixture("mix.wav", 2, 2000);
    folder.write("out.wav", "precious");
    fs::set_permissions(folder.path("out.wav"), Permissions::from_mode(0o600)).unwrap();
    folder.fails(
        "separate mix.wav -o out.wav",
        1,
        &["out.wav exists", "--force"],
    );
    assert_eq!(folder.read("out.wav"), b"precious");
    folder
        .shell("umask 027; ica separate mix.wav -o out.wav --force && ica fit mix.wav -o new.json")
        .assert()
        .success();
    assert_eq!(folder.read_wav("out.wav")[1].len(), 2000);
    let mode = |name| {
        fs::metadata(folder.path(name))
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    assert_eq!((mode("out.wav"), mode("new.json")), (0o600, 0o640));
}

#[test]
fn an_input_is_never_replaced_under_any_name() {
    let folder = Folder::new();
    folder.write_mixture("mix.wav", 2, 2000);
    let before = folder.read("mix.wav");
    symlink("mix.wav", folder.path("soft.wav")).unwrap();
    fs::hard_link(folder.path("mix.wav"), folder.path("hard.wav")).unwrap();
    for name in ["./mix.wav", "soft.wav", "hard.wav"] {
        folder.fails(
            &format!("separate mix.wav -o {name} --force"),
            1,
            &["is an input"],
        );
    }
    folder
        .shell("ica separate - -o mix.wav --force < mix.wav")
        .assert()
        .code(1);
    folder
        .shell("ica separate mix.wav >> mix.wav")
        .assert()
        .code(1);
    folder
        .shell("ica separate mix.wav -o new/../mix.wav --force")
        .assert()
        .code(1);
    assert!(folder.read("mix.wav") == before);
}

#[test]
fn force_removes_the_sources_of_an_earlier_run_and_nothing_else() {
    let folder = Folder::new();
    folder.write_mixture("mix.wav", 3, 4000);
    folder.run("separate mix.wav -o out/");
    let model = String::from_utf8(folder.read("out/mix_model.json")).unwrap();
    let listed = r#""outputs": ["notes.txt", "../mix_source_9.wav", "#;
    folder.write(
        "out/mix_model.json",
        model.replace(r#""outputs": ["#, listed),
    );
    for name in ["out/notes.txt", "out/mix_source_7.wav", "mix_source_9.wav"] {
        folder.write(name, "mine");
    }
    folder.run("separate mix.wav -o out/ -n 2 --force");
    let kept = [
        "mix_model.json",
        "mix_source_1.wav",
        "mix_source_2.wav",
        "mix_source_7.wav",
        "notes.txt",
    ];
    assert_eq!(folder.list("out"), kept);
    assert_eq!(folder.read("mix_source_9.wav"), b"mine");
}

#[test]
fn a_write_that_fails_leaves_no_new_file_and_harms_no_old_one() {
    let folder = Folder::new();
    folder.write_mixture("mix.wav", 2, 20_000);
    folder.write("old.csv", "precious");
    for output in ["old.csv", "new.wav", "."] {
        let script =
            format!("trap '' XFSZ; ulimit -f 20; ica separate mix.wav -o {output} --force");
        let failed = folder.shell(&script).assert().code(1);
        assert!(String::from_utf8_lossy(&failed.get_output().stderr).contains("cannot write"));
    }
    assert_eq!(folder.list("."), ["mix.wav", "old.csv"]);
    assert_eq!(folder.read("old.csv"), b"precious");
}

#[test]
fn a_report_that_fails_leaves_no_other_output() {
    let folder = Folder::new();
    folder.write_mixture("mix.wav", 2, 400);
    for command in ["separate", "fit", "clean --remove 1"] {
        // The limit lets all but the page through.
        let script = format!("trap '' XFSZ; ulimit -f 16; ica {command} mix.wav -o .");
        let failed = folder
            .shell(&format!("{script} --report page.html"))
            .assert()
            .code(1);
        assert!(
            String::from_utf8_lossy(&failed.get_output().stderr).contains("cannot write page.html")
        );
        assert_eq!(folder.list("."), ["mix.wav"]);
    }
}

#[test]
fn spans_to_skip_are_checked_before_anything_is_read() {
    for spans in ["25-10", "10", "-", "1-2,x-", "nan-3"] {
        let folder = Folder::new();
        let run = folder
            .ica(&format!("fit absent.wav --skip={spans}"))
            .assert()
            .code(2);
        assert!(String::from_utf8_lossy(&run.get_output().stderr).contains("--skip"));
    }
}

#[test]
fn standard_output_and_a_fifo_get_what_a_file_gets() {
    let folder = Folder::new();
    folder.write_mixture("mix.wav", 2, 3000);
    folder.run("separate mix.wav -o file.wav");
    let script = "mkfifo pipe; cat pipe > fifo.wav & ica separate mix.wav -o pipe; wait; ica separate mix.wav | cat > out.wav";
    folder.shell(script).assert().success();
    assert!(folder.read("fifo.wav") == folder.read("file.wav"));
    assert!(folder.read("out.wav") == folder.read("file.wav"));
}

#[test]
fn options_that_contradict_each_other_are_usage_errors() {
    let folder = Folder::new();
    folder.write_mixture("mix.wav", 2, 1000);
    folder.fails("separate mix.wav --json", 2, &["--json", "-o"]);
    folder.fails("separate mix.wav -o out.mp3", 2, &["out.mp3", ".wav"]);
    folder.fails("separate mix.wav -o out.wav --format csv", 2, &["disagree"]);
    folder.fails("separate mix.wav -o out.csv --bits 16", 2, &["--bits"]);
    folder.fails("fit mix.wav -o out.wav", 2, &["JSON"]);
    folder.fails("separate - - -o out/", 2, &["only once"]);
}

#[test]
fn force_names_what_it_removes_and_spares_another_input_of_the_same_stem() {
    let folder = Folder::new();
    folder.write_mixture("rec.wav", 3, 1000);
    folder.write_csv("rec.csv", &folder.read_wav("rec.wav"));
    folder.run("separate rec.wav -o k/ --method fastica");
    let before = folder.list("k");
    for command in ["separate", "fit", "clean --remove 1"] {
        let run = format!("{command} rec.csv -o k/ --force");
        folder.fails(&run, 1, &["belongs to rec.wav"]);
    }
    assert_eq!(folder.list("k"), before);
    let said = folder.run("separate rec.wav -o k/ --method fastica -n 2 --force");
    assert!(said.contains("removed the earlier run's k/rec_source_3.wav"));
}

#[test]
fn sources_and_a_cleaned_copy_each_keep_the_model_that_made_them() {
    let folder = Folder::new();
    folder.write_mixture("rec.wav", 3, 1000);
    let separate = "separate rec.wav --method fastica -n 2 --force -o";
    let clean = "clean rec.wav --method fastica -n 3 --remove 1 --force -o";
    for (out, runs) in [("a", [separate, clean]), ("b", [clean, separate])] {
        for run in runs {
            folder.run(&format!("{run} {out}/"));
        }
        let model = |name: &str| -> serde_json::Value {
            serde_json::from_slice(&folder.read(&format!("{out}/{name}_model.json"))).unwrap()
        };
        let (of_sources, of_copy) = (model("rec"), model("rec_clean"));
        assert_eq!(of_sources["sources"].as_array().unwrap().len(), 2);
        assert_eq!(of_copy["sources"].as_array().unwrap().len(), 3);
        assert_eq!(of_copy["outputs"], serde_json::json!(["rec_clean.wav"]));
        assert_eq!(folder.list(out).len(), 5);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn names_that_are_not_utf8_keep_distinct_stems() {
    let folder = Folder::new();
    folder.write("in.csv", "a\n1\n");
    let script = r"for b in 350 351; do cp in.csv $(printf caf\\$b.csv); done
        for f in caf*; do ica clean $f --remove none -o out/ --force; done";
    folder.shell(script).assert().success();
    assert_eq!(folder.list("out"), ["caf%E8_clean.csv", "caf%E9_clean.csv"]);
}
