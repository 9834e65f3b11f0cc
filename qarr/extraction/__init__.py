"""Answer tables: every question of every document, in a file that the user can correct and qarr can update."""
