"""The torch trainer. Nothing here is trusted: a bad fit costs tightness, never truth."""
