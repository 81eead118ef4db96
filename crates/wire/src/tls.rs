//! Who may talk to whom. One authority signs the controller's and the gateways' certificates. An agent has
//! none of those: it makes its own, and the controller tells the gateways its fingerprint.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use hearth_model::{Digest, Sensitive};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{Resumption, WantsClientCert};
use rustls::crypto::{CryptoProvider, aws_lc_rs, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::version::TLS13;
use rustls::{
    ClientConfig, ConfigBuilder, DigitallySignedStruct, RootCertStore, ServerConfig, SignatureScheme,
};
use tokio::net::{TcpStream, ToSocketAddrs};
use tokio::time::timeout;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::Line;

/// The name in the controller's certificate, wherever it is installed.
pub const CONTROLLER_NAME: &str = "controller.hearth.internal";
/// A call to a pod that has gone gets no answer, and only a new call can be led to its successor.
const CONNECT_TIMEOUT: Duration = Duration::from_millis(1500);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);

pub type Stream = tokio_rustls::TlsStream<TcpStream>;

/// All three are PEM.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub authority: String,
    pub certificate: String,
    pub key: Sensitive<String>,
}

impl Identity {
    /// From the files of a mounted TLS Secret.
    pub fn read(folder: &Path) -> io::Result<Self> {
        let read = |name| {
            let path = folder.join(name);
            let explain = |error: io::Error| invalid(format!("cannot read {}: {error}", path.display()));
            std::fs::read_to_string(&path).map_err(explain)
        };
        Ok(Self {
            authority: read("ca.crt")?,
            certificate: read("tls.crt")?,
            key: Sensitive(read("tls.key")?),
        })
    }

    fn parsed(&self) -> io::Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)> {
        let chain = CertificateDer::pem_slice_iter(self.certificate.as_bytes()).collect::<Result<_, _>>();
        Ok((chain.map_err(invalid)?, PrivateKeyDer::from_pem_slice(self.key.0.as_bytes()).map_err(invalid)?))
    }
}

#[derive(Clone)]
pub struct Acceptor(TlsAcceptor);

impl Acceptor {
    /// Lets agents in too, which show a ticket later.
    pub fn of_controller(identity: &Identity) -> io::Result<Self> {
        let clients = WebPkiClientVerifier::builder_with_provider(roots(&identity.authority)?, provider());
        let (chain, key) = identity.parsed()?;
        Self::new(clients.allow_unauthenticated().build().map_err(invalid)?, chain, key)
    }

    /// Lets only gateways in. Comes with its new certificate's fingerprint.
    pub fn of_agent(authority: &str) -> io::Result<(Self, Digest)> {
        let clients = WebPkiClientVerifier::builder_with_provider(roots(authority)?, provider());
        let made = rcgen::generate_simple_self_signed(["agent".to_owned()]).map_err(invalid)?;
        let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        let acceptor = Self::new(clients.build().map_err(invalid)?, vec![made.cert.der().clone()], key)?;
        Ok((acceptor, Digest::of(made.cert.der())))
    }

    fn new(
        clients: Arc<dyn ClientCertVerifier>,
        chain: Vec<CertificateDer<'static>>,
        key: PrivateKeyDer<'static>,
    ) -> io::Result<Self> {
        let builder = ServerConfig::builder_with_provider(provider()).with_protocol_versions(&[&TLS13]);
        let builder = builder.map_err(invalid)?.with_client_cert_verifier(clients);
        let mut config = builder.with_single_cert(chain, key).map_err(invalid)?;
        config.send_tls13_tickets = 0;
        Ok(Self(Arc::new(config).into()))
    }

    /// Also says whether the caller has shown a gateway's certificate.
    pub async fn accept(&self, socket: TcpStream) -> io::Result<(Line<Stream>, bool)> {
        socket.set_nodelay(true)?;
        let stream = timeout(HANDSHAKE_TIMEOUT, self.0.accept(socket)).await??;
        let is_gateway = stream.get_ref().1.peer_certificates().is_some();
        Ok((Line::new(stream.into()), is_gateway))
    }
}

#[derive(Clone)]
pub struct Connector(TlsConnector);

impl Connector {
    /// A gateway shows its identity, and an agent has none.
    pub fn to_controller(authority: &str, identity: Option<&Identity>) -> io::Result<Self> {
        Self::new(client()?.with_root_certificates(roots(authority)?), identity)
    }

    pub fn to_agent(fingerprint: Digest, identity: &Identity) -> io::Result<Self> {
        let builder = client()?.dangerous().with_custom_certificate_verifier(Arc::new(Pinned(fingerprint)));
        Self::new(builder, Some(identity))
    }

    fn new(
        builder: ConfigBuilder<ClientConfig, WantsClientCert>,
        identity: Option<&Identity>,
    ) -> io::Result<Self> {
        let mut config = match identity.map(Identity::parsed).transpose()? {
            Some((chain, key)) => builder.with_client_auth_cert(chain, key).map_err(invalid)?,
            None => builder.with_no_client_auth(),
        };
        config.resumption = Resumption::disabled();
        Ok(Self(Arc::new(config).into()))
    }

    pub async fn connect(&self, address: impl ToSocketAddrs) -> io::Result<Line<Stream>> {
        let connect = async {
            let socket = timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await??;
            socket.set_nodelay(true)?;
            let stream =
                self.0.connect(ServerName::try_from(CONTROLLER_NAME).map_err(invalid)?, socket).await?;
            Ok(Line::new(stream.into()))
        };
        timeout(HANDSHAKE_TIMEOUT, connect).await?
    }
}

/// Trusts one certificate, whatever its name and dates.
#[derive(Debug)]
struct Pinned(Digest);

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let is_pinned = Digest::of(certificate) == self.0;
        is_pinned.then(ServerCertVerified::assertion).ok_or(rustls::CertificateError::UnknownIssuer.into())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(rustls::PeerIncompatible::Tls12NotOffered.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &provider().signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        provider().signature_verification_algorithms.supported_schemes()
    }
}

fn client() -> io::Result<ConfigBuilder<ClientConfig, rustls::WantsVerifier>> {
    ClientConfig::builder_with_provider(provider()).with_protocol_versions(&[&TLS13]).map_err(invalid)
}

fn provider() -> Arc<CryptoProvider> {
    Arc::new(aws_lc_rs::default_provider())
}

/// There are two while one takes the other's place.
fn roots(authorities: &str) -> io::Result<Arc<RootCertStore>> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(authorities.as_bytes()) {
        roots.add(certificate.map_err(invalid)?).map_err(invalid)?;
    }
    Ok(Arc::new(roots))
}

fn invalid(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, error)
}
