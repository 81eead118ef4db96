//! Turns a caller's connection into a secure one, or tells the caller why not.

use std::io;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::server::Acceptor;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::LazyConfigAcceptor;

use super::Https;
use super::certificates::Certificates;
use crate::stream::{ALPN_HTTP2, Transport};

/// A record with the fatal alert `unrecognized_name`. rustls would say `access_denied`, which misleads.
const UNRECOGNIZED_NAME: &[u8] = &[21, 3, 3, 0, 2, 2, 112];
const NOT_PLAIN: &[u8] = b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\ncontent-type: text/plain\r\n\
                           content-length: 38\r\n\r\nthis port speaks HTTPS: use https://.\n";
/// How much is read of a caller that was turned away. Closing with bytes unread would lose it the answer.
const LAST_READS: u64 = 64 << 10;

#[derive(Clone)]
pub struct Handshaker {
    config: Arc<ServerConfig>,
    certificates: Arc<Certificates>,
}

impl Handshaker {
    pub fn new(https: &Https) -> Result<Self, rustls::Error> {
        let mut config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(https.certificates.clone());
        config.alpn_protocols = vec![ALPN_HTTP2.into(), b"http/1.1".into(), b"http/1.0".into()];
        // Tickets keep no state here, and their keys rotate.
        config.ticketer = aws_lc_rs::Ticketer::new()?;
        Ok(Self { config: Arc::new(config), certificates: https.certificates.clone() })
    }

    /// The caller of this bounds its time.
    pub async fn secure(&self, socket: TcpStream) -> io::Result<Transport> {
        socket.set_nodelay(true)?;
        let mut first = [0];
        socket.peek(&mut first).await?;
        if first[0].is_ascii_uppercase() {
            return Err(turn_away(socket, NOT_PLAIN).await);
        }
        let start = LazyConfigAcceptor::new(Acceptor::default(), socket).await?;
        if start.client_hello().server_name().and_then(|host| self.certificates.find(host)).is_none() {
            return Err(turn_away(start.io, UNRECOGNIZED_NAME).await);
        }
        Ok(Transport::Tls(Box::new(start.into_stream(self.config.clone()).await?)))
    }
}

async fn turn_away(mut socket: TcpStream, answer: &[u8]) -> io::Error {
    let tell = async {
        socket.write_all(answer).await?;
        socket.shutdown().await?;
        tokio::io::copy(&mut socket.take(LAST_READS), &mut tokio::io::sink()).await
    };
    tell.await.err().unwrap_or_else(|| io::ErrorKind::ConnectionRefused.into())
}
