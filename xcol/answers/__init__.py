"""What each command answers: a thin layer of SQL on the views."""
