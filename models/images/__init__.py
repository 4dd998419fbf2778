"""Reading images: from class folders, archives of them, or arrays."""
