//! The SDK reads an answer of any size, and takes half an XML document for a short one. This HTTP
//! client hands it only answers that are whole and of a sane size.

use aws_smithy_runtime_api::client::{
    http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector},
    orchestrator::{HttpRequest, HttpResponse},
    result::ConnectorError,
};
use aws_smithy_types::{body::SdkBody, byte_stream::ByteStream};

/// Twenty load balancers with fifty tags each come to under 1 MiB, and 200 security groups full of rules to about 4.
const MAX_ANSWER_MIB: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum BadAnswer {
    #[error("the answer is larger than the limit of {MAX_ANSWER_MIB} MiB")]
    TooLarge,
    #[error("the answer is cut off or malformed")]
    Malformed,
}

#[derive(Debug)]
pub struct WholeAnswers(pub SharedHttpConnector);

impl HttpConnector for WholeAnswers {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let response = self.0.call(request);
        HttpConnectorFuture::new(async { whole(response.await?).await })
    }
}

async fn whole(mut response: HttpResponse) -> Result<HttpResponse, ConnectorError> {
    let refuse = |problem: BadAnswer| ConnectorError::other(problem.into(), None);
    let (mut stream, mut body) = (ByteStream::new(response.take_body()), Vec::new());
    while let Some(chunk) = stream.next().await {
        body.extend(chunk.map_err(|error| ConnectorError::io(error.into()))?);
        if body.len() > MAX_ANSWER_MIB << 20 {
            return Err(refuse(BadAnswer::TooLarge));
        }
    }
    // Credentials come through here too, as JSON or plain text.
    if response.status().is_success()
        && body.trim_ascii_start().starts_with(b"<")
        && !is_well_formed(&body)
    {
        return Err(refuse(BadAnswer::Malformed));
    }
    *response.body_mut() = SdkBody::from(body);
    Ok(response)
}

fn is_well_formed(body: &[u8]) -> bool {
    str::from_utf8(body).is_ok_and(|text| roxmltree::Document::parse(text).is_ok())
}
