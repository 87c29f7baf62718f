//! QUIC's sockets and their settings.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn::{Endpoint, EndpointConfig, TokioRuntime, TransportConfig, VarInt};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, SignatureScheme};

use super::CAPACITY;
use crate::transport::security::credentials::{
    Credentials, client_builder, provider, server_builder,
};

/// Names the format of the greeting and the records, so TLS refuses any other version.
const PROTOCOL: &[u8] = b"rhea/1";
/// Asked of the kernel for each direction. Its default overflows in one burst.
const SOCKET_BUFFER: usize = 4 << 20;

pub(super) fn bind(at: SocketAddr, server: Option<quinn::ServerConfig>) -> io::Result<Endpoint> {
    Endpoint::new(EndpointConfig::default(), server, socket(at)?, Arc::new(TokioRuntime))
}

/// An endpoint to dial from, on a new socket. The `former` one is used again, since each has a
/// buffer of 3 MB, and an allocator that hands that out a second time makes all of it resident.
pub(super) fn renew(former: Option<Endpoint>, at: SocketAddr) -> io::Result<Endpoint> {
    match former {
        Some(endpoint) => endpoint.rebind(socket(at)?).map(|()| endpoint),
        None => bind(at, None),
    }
}

fn socket(at: SocketAddr) -> io::Result<UdpSocket> {
    let socket = UdpSocket::bind(at)?;
    // A smaller buffer only costs speed.
    let _ = socket2::SockRef::from(&socket).set_recv_buffer_size(SOCKET_BUFFER);
    let _ = socket2::SockRef::from(&socket).set_send_buffer_size(SOCKET_BUFFER);
    Ok(socket)
}

/// Frees a closed endpoint's port, which quinn would hold for as long as any connection drains.
pub(super) fn release_port(endpoint: &Endpoint) {
    // Twice, since it also keeps the socket before the current one. Failing only delays the port.
    for _ in 0..2 {
        let _ = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|other| endpoint.rebind(other));
    }
}

pub(super) fn client(credentials: Option<&Credentials>, patience: Duration) -> quinn::ClientConfig {
    let mut tls = match credentials {
        Some(own) => own.client(own.roots.clone()),
        None => {
            let verifier = Arc::new(AnyServer(provider().signature_verification_algorithms));
            let builder = client_builder().dangerous();
            builder.with_custom_certificate_verifier(verifier).with_no_client_auth()
        }
    };
    tls.alpn_protocols = vec![PROTOCOL.into()];
    // A resumed session would skip the check of certificates that have since expired.
    tls.resumption = rustls::client::Resumption::disabled();
    let tls = QuicClientConfig::try_from(tls).expect("ring has QUIC's initial cipher");
    let mut config = quinn::ClientConfig::new(Arc::new(tls));
    config.transport_config(transport(patience));
    config
}

pub(super) fn server(
    credentials: Option<&Credentials>,
    patience: Duration,
) -> io::Result<quinn::ServerConfig> {
    let mut tls = match credentials {
        Some(own) => own.server(),
        // QUIC has no plain text, so a flow without certificates makes one up.
        None => {
            let own = rcgen::generate_simple_self_signed([]).map_err(io::Error::other)?;
            let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
            let builder = server_builder().with_no_client_auth();
            builder.with_single_cert(vec![own.cert.into()], key.into()).map_err(io::Error::other)?
        }
    };
    tls.alpn_protocols = vec![PROTOCOL.into()];
    tls.send_tls13_tickets = 0;
    let tls = QuicServerConfig::try_from(tls).expect("ring has QUIC's initial cipher");
    let mut config = quinn::ServerConfig::with_crypto(Arc::new(tls));
    config.transport_config(transport(patience)).max_incoming(1024);
    Ok(config)
}

fn transport(patience: Duration) -> Arc<TransportConfig> {
    let window = CAPACITY.bytes_in_flight as u32;
    let mut config = TransportConfig::default();
    config
        .max_idle_timeout(patience.try_into().ok())
        .keep_alive_interval(Some(patience / 4))
        // A first packet to a machine that is not up yet is repeated after three times this.
        .initial_rtt(Duration::from_millis(50))
        // The greeting, and a stream for each lane.
        .max_concurrent_bidi_streams(VarInt::from_u32(1))
        .max_concurrent_uni_streams(VarInt::from_u32(2))
        .datagram_receive_buffer_size(None)
        .stream_receive_window(window.into())
        // Streams share this, so it must be more than the bulk one can fill.
        .send_window(3 * u64::from(window));
    Arc::new(config)
}

/// Accepts any certificate. For flows that have none: on loopback, or declared insecure.
#[derive(Debug)]
struct AnyServer(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
