"""Model servers and the embedded runtime, behind one `Model` protocol."""
