"""ORBIT builds a tested project from a spec with a small local model.

The public interface is the ``orbit`` command with its files and JSON output. Every module of this
package is private and may change in any release.
"""

__all__: list[str] = []
