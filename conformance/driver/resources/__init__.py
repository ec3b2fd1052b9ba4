"""The volumes and nodes that a run uses: their ledger, guards, evidence and clean-up."""
