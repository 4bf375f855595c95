"""From a formula and a frame to arrays. All validation of data happens here."""
