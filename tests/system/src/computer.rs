//! A computer to deploy to: an OpenSSH server in a network namespace, with a user of its own.
