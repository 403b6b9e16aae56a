"""pacebridge."""
