//! Keeping secrets out of replies that echo them.

use std::io;
use std::mem;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use bytes::Bytes;
use http::{HeaderValue, Response};
use memchr::memmem::Finder;
use parking_lot::Mutex;
use url::form_urlencoded::byte_serialize;

use crate::body::{self, Body, Filter};

/// Anything shorter is a dummy such as `ollama`, and masking it would damage ordinary text.
const MIN_SECRET_BYTES: usize = 8;
/// Room for the latest values of tokens that rotate.
const MAX_FORMS: usize = 256;

/// Every secret that the proxy has sent, in each form in which it may come back.
#[derive(Default)]
pub struct KnownSecrets(Mutex<Arc<Vec<Finder<'static>>>>);

impl KnownSecrets {
    pub fn add(&self, secret: &str) {
        let mut known = self.0.lock();
        for form in forms(secret).filter(|form| form.len() >= MIN_SECRET_BYTES) {
            if !known.iter().any(|finder| finder.needle() == form.as_bytes()) {
                let known = Arc::make_mut(&mut known);
                known.insert(0, Finder::new(&form).into_owned());
                known.truncate(MAX_FORMS);
            }
        }
    }

    pub fn redactor(&self) -> Redactor {
        Redactor { forms: self.0.lock().clone(), held: Vec::new() }
    }
}

/// As it is, in a URL, in JSON, and at each of the three offsets that it can have in Base64.
fn forms(secret: &str) -> impl Iterator<Item = String> {
    let json = serde_json::Value::from(secret).to_string();
    let json = json[1..json.len() - 1].to_owned();
    let in_base64 = [0, 1, 2].map(|skipped| {
        let rest = secret.as_bytes().get(skipped..).unwrap_or_default();
        BASE64_STANDARD_NO_PAD.encode(&rest[..rest.len() / 3 * 3])
    });
    let in_url = byte_serialize(secret.as_bytes()).collect();
    [secret.into(), in_url, json.replace('/', "\\/"), json].into_iter().chain(in_base64)
}

/// Writes `*` over secrets, so that lengths stay right.
#[derive(Clone, Default)]
pub struct Redactor {
    forms: Arc<Vec<Finder<'static>>>,
    /// The end of the last chunk, which may be the beginning of a secret.
    held: Vec<u8>,
}

impl Redactor {
    pub fn apply(self, mut response: Response<Body>) -> Response<Body> {
        if self.forms.is_empty() {
            return response;
        }
        response.extensions_mut().remove::<hyper::ext::ReasonPhrase>();
        for value in
            response.headers_mut().values_mut().filter(|value| self.finds(value.as_bytes()))
        {
            let mut bytes = value.as_bytes().to_vec();
            self.mask(&mut bytes);
            *value = HeaderValue::from_bytes(&bytes).unwrap_or(HeaderValue::from_static("*"));
        }
        response.map(|body| if body::is_empty(&body) { body } else { body::filtered(body, self) })
    }

    fn finds(&self, bytes: &[u8]) -> bool {
        self.forms.iter().any(|form| form.find(bytes).is_some())
    }

    pub fn mask(&self, bytes: &mut [u8]) {
        for form in self.forms.iter() {
            let found: Vec<_> = form.find_iter(bytes).collect();
            for start in found {
                bytes[start..start + form.needle().len()].fill(b'*');
            }
        }
    }

    /// How many of the last bytes could begin a secret.
    fn open_end(&self, bytes: &[u8]) -> usize {
        let longest = |form: &Finder<'_>| {
            let mut lengths = (1..form.needle().len().min(bytes.len() + 1)).rev();
            lengths.find(|&length| bytes.ends_with(&form.needle()[..length]))
        };
        self.forms.iter().filter_map(longest).max().unwrap_or(0)
    }
}

impl Filter for Redactor {
    fn pass(&mut self, mut chunk: Bytes) -> io::Result<Bytes> {
        if !self.held.is_empty() || self.finds(&chunk) {
            let mut bytes = mem::take(&mut self.held);
            bytes.extend_from_slice(&chunk);
            self.mask(&mut bytes);
            chunk = bytes.into();
        }
        self.held = chunk.split_off(chunk.len() - self.open_end(&chunk)).to_vec();
        Ok(chunk)
    }

    fn finish(&mut self) -> Bytes {
        mem::take(&mut self.held).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "sk-s/ecret+0123456789";

    fn redacted(chunks: &[&[u8]]) -> String {
        let known = KnownSecrets::default();
        known.add(SECRET);
        let mut redactor = known.redactor();
        let mut passed: Vec<_> =
            chunks.iter().map(|chunk| redactor.pass(chunk.to_vec().into()).unwrap()).collect();
        passed.push(redactor.finish());
        String::from_utf8(passed.concat()).unwrap()
    }

    #[test]
    fn a_secret_is_masked_wherever_the_chunks_break() {
        let text = format!("sk-sk-{SECRET}{SECRET} and sk-s");
        let expected = text.replace(SECRET, &"*".repeat(SECRET.len()));
        for first in 0..text.len() {
            for second in first..text.len() {
                let bytes = text.as_bytes();
                assert_eq!(
                    redacted(&[&bytes[..first], &bytes[first..second], &bytes[second..]]),
                    expected
                );
            }
        }
    }

    #[test]
    fn encoded_echoes_are_masked() {
        let basic = ["a", "ab", "abc"]
            .map(|user| BASE64_STANDARD_NO_PAD.encode(format!("{user}:{SECRET}")));
        for echo in basic
            .iter()
            .map(String::as_str)
            .chain([r"sk-s\/ecret+0123456789", "sk-s%2Fecret%2B0123456789"])
        {
            assert!(redacted(&[echo.as_bytes()]).contains(&"*".repeat(20)), "{echo}");
        }
    }
}
