"""Many questions in; a budgeted, resumable folder of answers and a report of what changed out."""
