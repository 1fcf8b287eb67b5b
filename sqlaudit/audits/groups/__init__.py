"""Whom does a model fail?"""
