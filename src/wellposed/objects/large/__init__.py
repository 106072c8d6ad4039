"""The painter of large pictures, which an `objects` model may have beside its own."""
