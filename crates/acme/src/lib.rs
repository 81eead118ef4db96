//! Certificates for hearth's hosts, obtained and renewed through ACME.
