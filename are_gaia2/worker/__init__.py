"""What runs inside ARE's environment. Nothing outside a worker process imports these modules."""
