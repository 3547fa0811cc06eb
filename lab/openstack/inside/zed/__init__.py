"""What differs in running the Zed release."""
