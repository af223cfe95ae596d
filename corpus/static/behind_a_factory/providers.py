def provider():
    from claude import Claude

    return Claude()
