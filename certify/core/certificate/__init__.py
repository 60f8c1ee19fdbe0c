"""The certificate file and its checker."""
