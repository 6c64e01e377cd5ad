"""What is made of a scanned page beside its mask: cleaned grey for OCR, and the layers of a PDF page."""
