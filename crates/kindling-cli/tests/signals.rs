//! Signals in mid-write. The test runs its own program again, as the command that gets them.

#![cfg(unix)]

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::{env, fs, io};

use kindling_cli::{Output, note};

const TEST: &str = "a_signal_leaves_no_partial_file_and_an_ignored_one_stays_so";
const OUTPUT: &str = "KINDLING_TEST_OUTPUT";

/// Stays in mid-write until its standard input ends.
fn be_the_command(path: &Path) {
    let written = Output::new(path, ["in"]).unwrap().write(|file| {
        file.write_all(b"new")?;
        note("writing");
        io::stdin().read_to_end(&mut Vec::new())?;
        Ok(())
    });
    written.unwrap();
}

/// How the command ends, and the one file that it leaves, if `setup` has run in its shell.
fn signalled(setup: &str, signal: i32) -> (ExitStatus, String) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    fs::write(&path, "old").unwrap();
    let mut command = Command::new("sh")
        .args(["-c", &format!("{setup}; exec \"$0\" --exact {TEST} --nocapture")])
        .arg(env::current_exe().unwrap())
        .env(OUTPUT, &path)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut notes = BufReader::new(command.stderr.take().unwrap()).lines();
    assert!(notes.any(|line| line.unwrap() == "writing"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);

    let kill = format!("kill -{signal} {}", command.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    // A command that should end must do so while it is still waiting.
    let input = command.stdin.take().filter(|_| !setup.starts_with("trap"));
    let status = command.wait().unwrap();
    drop(input);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    (status, fs::read_to_string(path).unwrap())
}

#[test]
fn a_signal_leaves_no_partial_file_and_an_ignored_one_stays_so() {
    if let Some(path) = env::var_os(OUTPUT) {
        return be_the_command(path.as_ref());
    }
    // The others may be ignored already, by what runs the tests.
    let (status, contents) = signalled("true", libc::SIGTERM);
    assert_eq!((status.signal(), &*contents), (Some(libc::SIGTERM), "old"));

    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGTERM] {
        let (status, contents) = signalled(&format!("trap '' {signal}"), signal);
        assert_eq!((status.code(), &*contents), (Some(0), "new"));
    }
}
