"""What finds passages: their keywords, vectors, fields and sentences. Each can be built anew from the records."""
