//! What a reply holds: its body as it arrives, or why the request was refused.

use std::io::Write;
use std::time::Duration;

use bytes::{Buf, Bytes};
use flate2::write::GzDecoder;
use http::{StatusCode, header, response::Parts};
use serde::Deserialize;

use super::connect::Body;
use super::{ApiError, Failure, headers};
use crate::text;

/// A reply whose body is still arriving.
pub struct Reply {
    body: Body,
    gzip: Option<Gunzip>,
}

struct Gunzip {
    decoder: GzDecoder<Vec<u8>>,
    input: Bytes,
}

pub const CHECK_ADDRESS: &str = "Check the server's address, and whether the network or a gateway wants a login first";

/// The API server's own message where there is one. Any other body comes from something in between.
pub fn refusal(server: &str, head: &Parts, body: &[u8]) -> ApiError {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Details {
        retry_after_seconds: Option<u64>,
    }
    #[derive(Deserialize)]
    struct Status {
        #[serde(default)]
        kind: String,
        message: String,
        details: Option<Details>,
    }
    let code = head.status;
    let status = serde_json::from_slice::<Status>(body).ok().filter(|status| !status.message.is_empty());
    let said = match &status {
        Some(status) => &status.message,
        None => str::from_utf8(body).ok().filter(|text| !text.contains(['<', '{'])).unwrap_or_default().trim(),
    };
    let answered = |advice: &str| match text::clip(said.trim_end_matches('.'), 300) {
        said if said.is_empty() => format!("{server} answered {code}. {advice}"),
        said => format!("{server} answered {code}: {said}. {advice}"),
    };
    let message = match code {
        StatusCode::UNAUTHORIZED => {
            format!("{server} did not accept the credentials (401). Log in again, or choose another --context")
        }
        StatusCode::TOO_MANY_REQUESTS => format!("{server} is overloaded, and is throttling requests (429)"),
        StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
            answered("Write the proxy's URL as http://USER:PASSWORD@HOST:PORT")
        }
        _ if status.as_ref().is_some_and(|status| status.kind == "Status") => said.to_owned(),
        _ if code.is_server_error() => answered("The API server may be restarting; try again shortly"),
        _ => answered(CHECK_ADDRESS),
    };
    let in_body = status.and_then(|status| status.details?.retry_after_seconds).map(Duration::from_secs);
    let retry_after = headers::retry_after(&head.headers).or(in_body.map(|wait| wait.min(headers::MAX_RETRY_AFTER)));
    ApiError { retry_after, ..ApiError::from_status(code.as_u16(), message) }
}

impl Reply {
    pub(super) fn new(head: &Parts, body: Body) -> Self {
        let is_gzip = head.headers.get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip");
        Self { body, gzip: is_gzip.then(|| Gunzip { decoder: GzDecoder::new(Vec::new()), input: Bytes::new() }) }
    }

    /// The next bytes, or `None` at a clean end. Nothing is lost if the wait is abandoned.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, ApiError> {
        let Some(gzip) = &mut self.gzip else { return self.body.next().await };
        let damaged = |_| ApiError::new(Failure::Lost, "the compressed reply is damaged; try --disable-compression");
        loop {
            if let Some(output) = gzip.step().map_err(damaged)? {
                return Ok(Some(output));
            }
            match self.body.next().await? {
                Some(input) => gzip.input = input,
                None => return gzip.decoder.try_finish().map(|()| gzip.output()).map_err(damaged),
            }
        }
    }

    pub(super) async fn whole(mut self, limit: usize) -> Result<Vec<u8>, ApiError> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            if bytes.len() + chunk.len() > limit {
                let message = format!("the reply is over the limit of {} MiB; ask for less with -n or -l", limit >> 20);
                return Err(ApiError::new(Failure::Undecodable, message));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }
}

impl Gunzip {
    /// Inflates a little at a time, so that a small input never becomes a huge chunk.
    fn step(&mut self) -> std::io::Result<Option<Bytes>> {
        while !self.input.is_empty() {
            match self.decoder.write(&self.input)? {
                0 => return Err(std::io::ErrorKind::InvalidData.into()),
                used => self.input.advance(used),
            }
            self.decoder.flush()?;
            if let Some(output) = self.output() {
                return Ok(Some(output));
            }
        }
        Ok(None)
    }

    fn output(&mut self) -> Option<Bytes> {
        Some(Bytes::from(std::mem::take(self.decoder.get_mut()))).filter(|output| !output.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_api_servers_own_refusal_stands_without_the_address() {
        let (head, ()) = http::Response::builder().status(403).body(()).unwrap().into_parts();
        let told = |body: &str| refusal("https://k8s", &head, body.as_bytes()).message;
        assert_eq!(told(r#"{"kind": "Status", "message": "no"}"#), "no");
        assert_eq!(told(r#"{"message": "no"}"#), format!("https://k8s answered 403 Forbidden: no. {CHECK_ADDRESS}"));
    }
}
