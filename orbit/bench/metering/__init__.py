"""The proxy between a harness and the model, and the account that it keeps."""
