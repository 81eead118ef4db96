//! Cuts off a body whose length was not announced, once it passes its limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use hearth_dispatch::{BoxError, Dispatcher, Endpoint, ResponseBody};
use hearth_model::{Failure, Reason};
use http::{Request, Response};
use http_body::Body;
use http_body_util::{BodyExt, LengthLimitError, Limited};

pub fn too_large(limit: u64) -> Failure {
    Failure::new(Reason::BodyTooLarge, format!("the request's body has more than {limit} bytes"))
}

pub async fn invoke<B>(
    dispatcher: &Dispatcher,
    endpoint: &Arc<Endpoint>,
    request: Request<B>,
    limit: u64,
) -> Result<Response<ResponseBody>, Failure>
where
    B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    let is_cut = Arc::new(AtomicBool::new(false));
    let noted = is_cut.clone();
    let note = move |error: BoxError| -> BoxError {
        if !error.is::<LengthLimitError>() {
            return error;
        }
        noted.store(true, Relaxed);
        too_large(limit).into()
    };
    let request =
        request.map(|body| Limited::new(body, limit.try_into().unwrap_or(usize::MAX)).map_err(note));
    let result = dispatcher.invoke(endpoint, request).await;
    // A workload may have an answer of its own to a body that broke off.
    if is_cut.load(Relaxed) { Err(too_large(limit)) } else { result }
}
