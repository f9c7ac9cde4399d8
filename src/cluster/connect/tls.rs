//! Whom to trust and which certificate to show, accepting what Go's TLS accepts.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, InconsistentKeys, SignatureScheme};

/// A client certificate and its key, as PEM.
#[derive(Clone, PartialEq, Eq)]
pub struct KeyPair {
    pub certificate: String,
    pub key: String,
}

#[derive(Clone, Debug)]
pub struct Trust {
    provider: Arc<CryptoProvider>,
    /// `None` accepts any certificate.
    verifier: Option<Arc<dyn ServerCertVerifier>>,
    named: Vec<CertificateDer<'static>>,
}

impl Trust {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere with just a C compiler")]
    pub fn anyone() -> Self {
        Self { provider: Arc::new(crypto::ring::default_provider()), verifier: None, named: Vec::new() }
    }

    /// The system's roots are slow to load, so they are only read where no authority is named.
    pub fn new(authority: Option<&str>) -> Result<Self> {
        let Some(authority) = authority else { return Self::anyone().and_system_roots() };
        let named = certificates(authority);
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(named.iter().cloned());
        let trust = Self::anyone();
        let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), trust.provider.clone()).build();
        let verifier = verifier.ok().context("the certificate-authority holds no PEM certificate")?;
        Ok(Self { verifier: Some(verifier), named, ..trust })
    }

    pub fn and_system_roots(self) -> Result<Self> {
        let verifier =
            rustls_platform_verifier::Verifier::new_with_extra_roots(self.named.clone(), self.provider.clone())
                .context("no certificate-authority is set, and the system's certificates cannot be read")?;
        Ok(Self { verifier: Some(Arc::new(verifier)), ..self })
    }

    pub fn config(&self, pair: Option<&KeyPair>) -> Result<Arc<ClientConfig>> {
        let builder = ClientConfig::builder_with_provider(self.provider.clone())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(self.clone()));
        Ok(Arc::new(match pair {
            Some(pair) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(self.certified(pair)?))),
            None => builder.with_no_client_auth(),
        }))
    }

    fn certified(&self, pair: &KeyPair) -> Result<CertifiedKey> {
        let chain = certificates(&pair.certificate);
        if chain.is_empty() {
            bail!("the client certificate holds no PEM certificate");
        }
        let key = PrivateKeyDer::from_pem_slice(pair.key.as_bytes()).ok();
        let key = key.context("the client key holds no unencrypted PEM key")?;
        let key = self.provider.key_provider.load_private_key(key).ok();
        let key = key.context("the client key is not RSA (2048 to 4096 bits), ECDSA (P-256 or P-384) or Ed25519")?;
        let certified = CertifiedKey::new(chain, key);
        // Other errors mean only that rustls cannot parse the certificate, as with X.509 v1. The server can.
        if certified.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
            bail!("the client key does not belong to the client certificate");
        }
        Ok(certified)
    }
}

fn certificates(pem: &str) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect()
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(verifier) = &self.verifier else { return Ok(ServerCertVerified::assertion()) };
        match verifier.verify_server_cert(leaf, intermediates, name, ocsp, now) {
            // Go trusts a server's own certificate when it is named as the authority. webpki has no issuer for
            // it, or objects that it is marked as a CA, but only after it has checked the dates.
            Err(Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::Other(_)))
                if self.named.iter().any(|named| named == leaf) =>
            {
                verify_server_name(&ParsedCertificate::try_from(leaf)?, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

/// What went wrong in a handshake, and what to try.
pub fn explain(error: &Error) -> (String, &'static str) {
    use CertificateError::*;
    match error {
        Error::InvalidCertificate(problem) => match problem {
            NotValidForName | NotValidForNameContext { .. } => {
                (problem.to_string(), "Check the address, or give the certificate's name with --tls-server-name")
            }
            Expired | ExpiredContext { .. } => {
                ("its certificate has expired".into(), "Check this machine's clock, then the certificate")
            }
            NotValidYet | NotValidYetContext { .. } => {
                ("its certificate is not valid yet".into(), "Check this machine's clock")
            }
            _ => (
                "its certificate is not signed by a trusted authority".into(),
                "Fetch the kubeconfig again if the cluster was rebuilt, or give --certificate-authority",
            ),
        },
        Error::InvalidMessage(_) => {
            ("it does not speak TLS".into(), "Check the port, and whether it should be http://")
        }
        _ => (format!("TLS failed: {error}"), "Check the client certificate, and anything that intercepts TLS"),
    }
}
