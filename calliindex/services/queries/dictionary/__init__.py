"""The collection as a dictionary: finding characters and phrases by what they say."""
