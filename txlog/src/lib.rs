//! A minimal Delta Lake transaction log.
