// The live camera, and JPEGs of what it sees.

const FAULTS = {
  NotAllowedError:
    "The live view is off, because this page may not use the camera. You can allow it in the browser's settings.",
  NotFoundError: "This device has no camera for a live view.",
  NotReadableError: "Another program is using the camera.",
};

export class Camera {
  #canvas = document.createElement("canvas");

  constructor(video) {
    this.video = video;
  }

  get running() {
    return Boolean(this.video.srcObject?.active && this.video.videoWidth);
  }

  /** Rejects with a sentence for the visitor. */
  async start() {
    if (this.running) return this.video.play();
    if (!navigator.mediaDevices)
      throw new Error("Browsers give a live view only over HTTPS. A snapshot works as well.");
    const video = { facingMode: "environment", width: { ideal: 1920 }, height: { ideal: 1080 } };
    try {
      this.stop();
      this.video.srcObject = await navigator.mediaDevices.getUserMedia({ video });
      await this.video.play();
    } catch (error) {
      throw new Error(FAULTS[error.name] ?? "The camera could not be started.");
    }
  }

  stop() {
    this.video.srcObject?.getTracks().forEach((track) => track.stop());
  }

  /** The present frame, no larger than `side` pixels. */
  capture(side, quality) {
    const { videoWidth: width, videoHeight: height } = this.video;
    const scale = Math.min(1, side / Math.max(width, height));
    Object.assign(this.#canvas, { width: Math.round(width * scale), height: Math.round(height * scale) });
    const context = this.#canvas.getContext("2d");
    context.imageSmoothingQuality = "high";
    context.drawImage(this.video, 0, 0, this.#canvas.width, this.#canvas.height);
    return new Promise((resolve) => this.#canvas.toBlob(resolve, "image/jpeg", quality));
  }
}
