"""What each column or field means, judged from records. Nothing here does I/O."""
