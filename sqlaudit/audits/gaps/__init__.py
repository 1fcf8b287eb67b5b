"""Who is missing from the data?"""
