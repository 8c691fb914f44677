"""Reading files of transcripts. Nothing here touches Django."""
