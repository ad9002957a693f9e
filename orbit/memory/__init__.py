"""`failure_db.jsonl`, and what is learnt from it."""
