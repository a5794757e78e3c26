"""One module per Python package. Each public function is a task: a Job in, a Task out."""
