//! Wraps the AWS SDK's HTTP connector to reject responses that are too large or truncated. The SDK
//! itself reads a response of any size, and parses a truncated XML document as if it were complete.

use aws_smithy_runtime_api::client::{
    http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector},
    orchestrator::{HttpRequest, HttpResponse},
    result::ConnectorError,
};
use aws_smithy_types::{body::SdkBody, byte_stream::ByteStream};

/// The largest response that is accepted. Twenty load balancers with fifty tags each take under 1
/// MiB, and 200 security groups full of rules take about 4 MiB.
const MAX_ANSWER_MIB: usize = 16;

/// The reason why a response was rejected.
#[derive(Debug, thiserror::Error)]
pub enum BadResponse {
    #[error("the answer is larger than the limit of {MAX_ANSWER_MIB} MiB")]
    TooLarge,
    #[error("the answer is cut off or malformed")]
    Malformed,
}

/// An HTTP connector that loads and checks each response body before the SDK parses it.
#[derive(Debug)]
pub struct CheckedConnector(pub SharedHttpConnector);

impl HttpConnector for CheckedConnector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let response = self.0.call(request);
        HttpConnectorFuture::new(async { load_and_check(response.await?).await })
    }
}

/// Loads the whole body into memory. Fails if the body is too large, or if a successful response
/// contains malformed XML.
async fn load_and_check(mut response: HttpResponse) -> Result<HttpResponse, ConnectorError> {
    let refuse = |problem: BadResponse| ConnectorError::other(problem.into(), None);
    let (mut stream, mut body) = (ByteStream::new(response.take_body()), Vec::new());
    while let Some(chunk) = stream.next().await {
        body.extend(chunk.map_err(|error| ConnectorError::io(error.into()))?);
        if body.len() > MAX_ANSWER_MIB << 20 {
            return Err(refuse(BadResponse::TooLarge));
        }
    }
    // Check only XML bodies. The credential providers use this connector too, and their responses
    // are JSON or plain text.
    if response.status().is_success()
        && body.trim_ascii_start().starts_with(b"<")
        && !is_well_formed(&body)
    {
        return Err(refuse(BadResponse::Malformed));
    }
    *response.body_mut() = SdkBody::from(body);
    Ok(response)
}

fn is_well_formed(body: &[u8]) -> bool {
    str::from_utf8(body).is_ok_and(|text| roxmltree::Document::parse(text).is_ok())
}
