"""How well raters, or methods of measurement, agree."""
