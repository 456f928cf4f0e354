"""The screening question: at a fixed threshold, who is referred, who is missed, and is that good enough?"""
