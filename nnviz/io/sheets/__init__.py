"""From text or a workbook to rows of cells, and from those to channels."""
