"""The words that attacher scenarios are written in. Threads and the event loop stay in here."""
