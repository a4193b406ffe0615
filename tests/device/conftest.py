from jumar import device

device.register()
