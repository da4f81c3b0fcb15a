"""The navigators: `local` needs no key, `chat` asks a model, and `custom` wraps an application's own."""
