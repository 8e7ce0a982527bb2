"""Find the references in a document, and replace them through a callback.

A group with a possessive quantifier is written `(?>...)*+`, never `(?:...)*+`. Before Python 3.11.5
(Debian 12 has 3.11.2) the second form keeps the characters that its last, failed round had read.
"""
