"""The words that all the rest share: URLs, kinds, records, reasons, HTTP messages and outcomes."""
