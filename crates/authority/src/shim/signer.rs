//! What git takes for gpg, gpgsm or ssh-keygen.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Read, Write};
use std::process::{ExitCode, Stdio};

use super::{become_real, call, real, texts};
use crate::Result;
use crate::protocol::{ShimRequest, Signature, SignatureKind};

pub(crate) struct Signer {
    pub shim: &'static str,
    /// The value of `gpg.format`.
    pub format: &'static str,
    kind: SignatureKind,
    program: &'static str,
}

pub(crate) const SIGNERS: [Signer; 3] = [
    Signer {
        shim: "toprope-sign-openpgp",
        format: "openpgp",
        kind: SignatureKind::OpenPgp,
        program: "gpg",
    },
    Signer {
        shim: "toprope-sign-x509",
        format: "x509",
        kind: SignatureKind::X509,
        program: "gpgsm",
    },
    Signer {
        shim: "toprope-sign-ssh",
        format: "ssh",
        kind: SignatureKind::Ssh,
        program: "ssh-keygen",
    },
];

impl Signer {
    /// Checking a signature, and signing with a key that was made inside, need no one's authority.
    pub(super) fn run(&self, arguments: &[OsString]) -> Result<ExitCode> {
        let words = texts(arguments)?;
        match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["--status-fd=2", "-bsau", key] => return self.sign_stream(key, arguments),
            ["-Y", "sign", "-n", "git", "-f", key, .., file] if !is_private_key(key) => {
                if let Some(signature) = self.ask(key, fs::read(file)?)? {
                    fs::write(format!("{file}.sig"), signature.armoured)?;
                    return Ok(ExitCode::SUCCESS);
                }
            }
            _ => {}
        }
        Err(become_real(self.program, arguments))
    }

    fn sign_stream(&self, key: &str, arguments: &[OsString]) -> Result<ExitCode> {
        let mut payload = Vec::new();
        io::stdin().read_to_end(&mut payload)?;
        if let Some(Signature { armoured, status }) = self.ask(key, payload.clone())? {
            io::stdout().write_all(armoured.as_bytes())?;
            io::stderr().write_all(status.as_bytes())?;
            return Ok(ExitCode::SUCCESS);
        }
        let mut own = real(self.program)?.args(arguments).stdin(Stdio::piped()).spawn()?;
        own.stdin.take().map(|mut input| input.write_all(&payload)).transpose()?;
        Ok(if own.wait()?.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn ask(&self, key: &str, payload: Vec<u8>) -> Result<Option<Signature>> {
        call(&ShimRequest::Sign { kind: self.kind, key: key.into(), payload })
    }
}

/// A public key stands for the private one beside it.
fn is_private_key(file: &str) -> bool {
    fs::read_to_string(file.trim_end_matches(".pub")).is_ok_and(|key| key.contains("PRIVATE KEY"))
}
