//! One order, from the account to the certificate, with the host proved by HTTP-01.

use std::time::Duration;

use hearth_model::{RouteSink, Sensitive};
use instant_acme::{
    AuthorizationStatus, ChallengeType, Identifier, NewOrder, Order, OrderStatus, RetryPolicy,
};

use crate::account::Ca;
use crate::failure::Failure;
use crate::secrets::Pair;
use crate::transport::Transport;

const ORDER_TIMEOUT: Duration = Duration::from_secs(300);
const POLLING: RetryPolicy = RetryPolicy::new()
    .initial_delay(Duration::from_millis(250))
    .backoff(1.5)
    .timeout(Duration::from_secs(120));

pub async fn order(
    ca: &Ca,
    transport: &Transport,
    sink: &dyn RouteSink,
    host: &str,
) -> Result<Pair, Failure> {
    let steps = async {
        let mut order = place(ca, transport, host).await?;
        prove(&mut order, sink, host).await?;
        let key = Sensitive(order.finalize().await?);
        Ok(Pair { chain: order.poll_certificate(&POLLING).await?, key })
    };
    let late = |_| Failure::Unreachable(format!("the order took over {} s", ORDER_TIMEOUT.as_secs()));
    tokio::time::timeout(ORDER_TIMEOUT, steps).await.map_err(late)?
}

async fn place(ca: &Ca, transport: &Transport, host: &str) -> Result<Order, Failure> {
    let identifiers = [Identifier::Dns(host.to_owned())];
    let (account, new) = (ca.account(transport, None).await?, NewOrder::new(&identifiers));
    match account.new_order(&new).await.map_err(Failure::from) {
        Err(failure) if failure.kind() == "accountDoesNotExist" => {
            Ok(ca.account(transport, Some(account.id())).await?.new_order(&new).await?)
        }
        placed => placed,
    }
}

async fn prove(order: &mut Order, sink: &dyn RouteSink, host: &str) -> Result<(), Failure> {
    let mut answers = Vec::new();
    let mut authorizations = order.authorizations();
    while let Some(mut authorization) = authorizations.next().await.transpose()? {
        // A CA remembers a recent proof.
        if authorization.status == AuthorizationStatus::Pending {
            let mut challenge = authorization
                .challenge(ChallengeType::Http01)
                .ok_or_else(|| Failure::Unreachable("it offers no HTTP-01 challenge".to_owned()))?;
            answers.push(Answer::give(sink, host, &challenge.token, challenge.key_authorization().as_str()));
            challenge.set_ready().await?;
        }
    }
    match order.poll_ready(&POLLING).await {
        Ok(OrderStatus::Ready) => Ok(()),
        // An order's own error, if it has one, says less than its challenge's.
        other => Err(match challenge_failure(order).await {
            Some(failure) => failure,
            None => {
                other.map_or_else(Failure::from, |_| Failure::Unreachable("the order is invalid".to_owned()))
            }
        }),
    }
}

async fn challenge_failure(order: &mut Order) -> Option<Failure> {
    let mut authorizations = order.authorizations();
    let mut authorization = authorizations.next().await?.ok()?;
    authorization
        .refresh()
        .await
        .ok()?
        .challenges
        .iter()
        .find_map(|it| it.error.clone())
        .map(Failure::Refused)
}

/// The gateway gives it until this is dropped, however the order ends.
struct Answer<'a> {
    sink: &'a dyn RouteSink,
    host: &'a str,
    token: String,
}

impl<'a> Answer<'a> {
    fn give(sink: &'a dyn RouteSink, host: &'a str, token: &str, answer: &str) -> Self {
        sink.set_challenge(host, token, Some(answer.to_owned()));
        Self { sink, host, token: token.to_owned() }
    }
}

impl Drop for Answer<'_> {
    fn drop(&mut self) {
        self.sink.set_challenge(self.host, &self.token, None);
    }
}
