//! One trace through two gateways.

use hearth_dispatch::{Duty, Terms};
use hearth_otlp::{Settings, Span, Tracer};

use super::*;

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";

struct Traced {
    chain: Chain,
    spans: mpsc::Receiver<Span>,
}

impl Traced {
    /// The first gateway only relays. Nothing is exported.
    async fn new(protocol: Protocol) -> Self {
        let endpoint = ("OTEL_EXPORTER_OTLP_ENDPOINT".to_owned(), "http://unused.invalid".to_owned());
        let (tracer, spans) = Tracer::new(&Settings::read([endpoint]).0.traces.unwrap());
        let chain = Chain::new(true, protocol, POLICY).await;
        let (socket, address) = bind().await;
        tokio::spawn(
            chain.owner.as_ref().unwrap().listener.clone().traced(Some(tracer.clone())).serve(socket),
        );
        chain.front.gateway.clone().traced(Some(tracer));

        let dispatcher = &chain.front.node.dispatcher;
        let workload = Workload::new(WorkloadSpec::bare(name(), Program::Remote(version())));
        let target = Target { workload: Ok(workload.into()), ..dispatcher.target(&name()).unwrap() };
        let transport = Transport::Http(relayed(address, protocol, Hop::Gateway));
        let owner =
            Instance { name: "owner".into(), transport, process: Arc::<End>::default(), serial: false };
        dispatcher.share(target, Terms { duty: Duty::Relay, ..Terms::default() }, vec![owner]);
        Self { chain, spans }
    }

    /// From the request's to the handler's.
    async fn spans(&mut self) -> [Span; 5] {
        let mut spans = Vec::new();
        while spans.len() < 5 {
            spans.extend(soon(self.spans.recv()).await);
        }
        let take = |name| spans.swap_remove(spans.iter().position(|span| span.name == name).unwrap());
        ["GET /shop", "relay", "relayed", "queue", "handler"].map(take)
    }

    async fn get(&self, path: &str, flags: &str) -> Response<Incoming> {
        let request =
            Request::get(path).header("traceparent", format!("00-{TRACE}-00000000000000aa-{flags}"));
        send(self.chain.front.address, Protocol::Http1, request, whole("")).await
    }

    fn last_parent(&self) -> String {
        self.chain.app.seen.lock().last().unwrap().headers["traceparent"].to_str().unwrap().to_owned()
    }
}

#[tokio::test]
async fn the_owner_goes_on_with_the_trace_and_with_the_decision_not_to_record() {
    for protocol in PROTOCOLS {
        let mut traced = Traced::new(protocol).await;
        bytes(traced.get("/shop", "00").await).await;
        assert!(
            traced.last_parent().starts_with(&format!("00-{TRACE}")) && traced.last_parent().ends_with("-00")
        );

        traced.chain.agent.refusals.lock().push_back(Refusal::Full);
        bytes(traced.get("/shop", "01").await).await;
        let [request, relay, relayed, queue, handler] = traced.spans().await;
        assert_eq!(request.parent.unwrap().to_string(), "00000000000000aa");
        let parents = [&relay, &relayed, &queue, &handler].map(|span| span.parent.unwrap());
        assert_eq!(parents, [request.id, relay.id, relayed.id, relayed.id]);
        assert_eq!(traced.last_parent(), format!("00-{TRACE}-{}-01", handler.id));
        assert!(traced.spans.is_empty());
    }
}

#[tokio::test]
async fn a_failure_marks_every_span_above_it() {
    let mut traced = Traced::new(Protocol::Http1).await;
    assert_eq!(json(traced.get("/shop/drop", "01").await).await["traceId"], TRACE);
    assert_eq!(traced.spans().await.map(|span| span.error.is_some()), [true, true, true, false, true]);
}
