"""Sends the same requests to hearth and to a real kube-apiserver, and compares what they answer.

`kinds` makes up objects and `steps` requests. `pair` plays them on both `sides`. Whatever `differences`
lets pass is listed in docs/api.md.
"""
